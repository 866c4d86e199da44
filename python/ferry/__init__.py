"""Takes a PyTorch model to fast, checked C++ inference."""
