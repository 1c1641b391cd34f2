"""How bad a model is on new data: from labels (`audit`), or under an assumption (`certify`)."""
