"""What differs between two specs, in the language's terms."""
