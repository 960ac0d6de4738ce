"""What single subjects and groups say about a fit."""
