"""Models of the crowd. Records and arrays in, arrays out; no Django."""
