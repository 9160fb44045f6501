"""The parts of `FeatureEncoder`: column transforms, the fit of the balanced distance, and the encoding kernel."""
