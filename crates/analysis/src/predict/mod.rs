//! How long a transfer will take, from past runs.
