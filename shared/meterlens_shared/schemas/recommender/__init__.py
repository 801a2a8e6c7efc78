"""The recommender's requests and replies."""
