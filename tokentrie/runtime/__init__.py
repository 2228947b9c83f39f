"""All that touches llama.cpp or the device."""
