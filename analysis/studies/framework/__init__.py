"""What studies are written with: experiments, claims, estimates and plots."""
