package batch

import "io"

// EncodedSize returns the bytes that Write would give the batch's data file, and writes nothing.
func EncodedSize(b *Batch) (int64, error) { return encode(io.Discard, b) }
