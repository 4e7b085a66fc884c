"""Where the API server is and who we are to it, by the rules of kubectl and client-go."""
