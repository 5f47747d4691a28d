package procfs

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Listening returns the TCP addresses on which any of the processes accepts
// connections, in order of port.
func (fs FS) Listening(ps []Process) []netip.AddrPort {
	held := map[uint64]bool{}
	for _, p := range ps {
		for _, inode := range fs.inodes(p.PID, "socket:[") {
			held[inode] = true
		}
	}
	if len(held) == 0 {
		return nil
	}
	found := append(listeners(string(fs)+"/net/tcp", held), listeners(string(fs)+"/net/tcp6", held)...)
	slices.SortFunc(found, func(a, b netip.AddrPort) int {
		return cmp.Or(cmp.Compare(a.Port(), b.Port()), a.Compare(b))
	})
	return slices.Compact(found)
}

func listeners(table string, held map[uint64]bool) []netip.AddrPort {
	const address, state, inode, stateListen = 1, 3, 9, "0A"
	f, err := os.Open(table)
	if err != nil {
		return nil // a kernel without IPv6 has no tcp6
	}
	defer f.Close()
	var found []netip.AddrPort
	for lines := bufio.NewScanner(f); lines.Scan(); {
		column := strings.Fields(lines.Text())
		if len(column) <= inode || column[state] != stateListen {
			continue
		}
		if n, _ := strconv.ParseUint(column[inode], 10, 64); held[n] {
			if at, ok := parseAddress(column[address]); ok {
				found = append(found, at)
			}
		}
	}
	return found
}

// parseAddress reads "0100007F:0BB8". The kernel prints each four bytes of the
// address as one number in the machine's byte order.
func parseAddress(text string) (netip.AddrPort, bool) {
	var raw []byte
	var port uint16
	if _, err := fmt.Sscanf(text, "%x:%x", &raw, &port); err != nil {
		return netip.AddrPort{}, false
	}
	for word := raw; len(word) >= 4; word = word[4:] {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	ip, ok := netip.AddrFromSlice(raw)
	return netip.AddrPortFrom(ip.Unmap(), port), ok
}
