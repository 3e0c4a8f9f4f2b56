"""What Google offers to every project: locations, machine types and public images."""
