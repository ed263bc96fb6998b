"""The best variant on a finite set of shared examples, by betting on paired differences."""
