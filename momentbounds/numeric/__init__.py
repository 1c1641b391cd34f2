"""General numerics: quadrature, Legendre polynomials and integrands of divergences."""
