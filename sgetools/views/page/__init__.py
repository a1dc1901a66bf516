"""What only the web page shows, and the rounds in which its server asks qmaster."""
