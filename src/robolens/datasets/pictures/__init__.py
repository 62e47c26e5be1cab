"""One camera's pictures for one episode, wherever they are stored."""
