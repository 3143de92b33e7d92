"""Running images on a board: the conversations, the serial link and the session."""
