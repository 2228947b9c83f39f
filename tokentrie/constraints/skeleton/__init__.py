"""Skeletons, and the token trees and samplers that bind to their spans."""
