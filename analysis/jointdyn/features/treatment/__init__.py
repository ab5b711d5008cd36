"""What a treatment did: population contrasts between arms."""
