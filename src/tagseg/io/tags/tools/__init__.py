"""What annotation tools and photo services export, a module each."""
