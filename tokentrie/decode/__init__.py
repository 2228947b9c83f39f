"""The one decode loop, and what it needs: drafts, prompt reuse, stream events."""
