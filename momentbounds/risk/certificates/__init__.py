"""`certify`: C1 and C2 of docs/certificate-proofs.md, on tables."""
