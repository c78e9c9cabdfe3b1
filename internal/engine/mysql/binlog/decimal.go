package binlog

// A DECIMAL is stored in groups of nine digits, with a shorter group at either end. groupSizes gives a group's bytes.
var groupSizes = [10]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

// decimalSize returns 0 for a type that cannot be.
func decimalSize(precision, scale int) int {
	whole := precision - scale
	if whole < 0 {
		return 0
	}
	return (whole/9+scale/9)*4 + groupSizes[whole%9] + groupSizes[scale%9]
}

// AppendDecimal appends a stored DECIMAL as the server prints it. stored has the size that the type calls for.
func AppendDecimal(dst, stored []byte, precision, scale int) []byte {
	// The first bit is set for a positive number. A negative one has all bits flipped.
	flip, signBit := byte(0), byte(0x80)
	if stored[0]&signBit == 0 {
		dst, flip = append(dst, '-'), 0xff
	}
	group := func(digits int) {
		n := uint32(0)
		for _, b := range stored[:groupSizes[digits]] {
			n, signBit = n<<8|uint32(b^flip^signBit), 0
		}
		stored, dst = stored[groupSizes[digits]:], append(dst, "000000000"[:digits]...)
		for i := 1; i <= digits; i, n = i+1, n/10 {
			dst[len(dst)-i] += byte(n % 10)
		}
	}
	start, whole := len(dst), precision-scale
	dst = append(dst, '0')
	group(whole % 9)
	for range whole / 9 {
		group(9)
	}
	first := start
	for first < len(dst)-1 && dst[first] == '0' {
		first++
	}
	if dst = append(dst[:start], dst[first:]...); scale > 0 {
		dst = append(dst, '.')
	}
	for range scale / 9 {
		group(9)
	}
	group(scale % 9)
	return dst
}
