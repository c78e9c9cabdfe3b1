package mysql

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"
)

// inetText prints the 4 or 16 bytes of an address as MariaDB does, which unlike netip shortens a lone zero group too.
func inetText(address []byte) string {
	if len(address) == 4 {
		return netip.AddrFrom4([4]byte(address)).String()
	}
	var groups []string
	gapStart, gapSize, run := 0, 0, 0
	for i := range 8 {
		group := binary.BigEndian.Uint16(address[2*i:])
		groups = append(groups, strconv.FormatUint(uint64(group), 16))
		if run++; group != 0 {
			run = 0
		} else if run > gapSize {
			gapStart, gapSize = i+1-run, run
		}
	}
	switch {
	case gapSize == 0:
		return strings.Join(groups, ":")
	case gapStart == 0 && gapSize == 6:
		return "::" + inetText(address[12:])
	case gapStart == 0 && gapSize == 5 && groups[5] == "ffff":
		return "::ffff:" + inetText(address[12:])
	}
	return strings.Join(groups[:gapStart], ":") + "::" + strings.Join(groups[gapStart+gapSize:], ":")
}

// isInet reports whether an inet4 or inet6 column gives this text back.
func isInet(base, text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is4() == (base == "inet4") && inetText(address.AsSlice()) == text
}
