"""General numerics: quadrature, integrands of divergences, and a test of the rows' order."""
