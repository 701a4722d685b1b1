"""Values: fingerprinting them, finding what they share and reach, saving them and loading them back."""
