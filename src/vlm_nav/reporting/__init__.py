"""What a run leaves behind: events, pictures, an HTML report and a bag."""
