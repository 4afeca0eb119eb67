"""G1: tools stay hidden until they are wanted. It saves tokens; it is not a permission system."""
