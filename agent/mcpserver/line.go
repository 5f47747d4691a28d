package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
)

// line is a message, or the reason that one was refused and its id if known.
type line struct {
	message []byte
	refused error
	id      json.RawMessage
}

// readLine keeps at most limit bytes of a line, and reads past the rest. It
// calls bulky when the line turns out to be.
func readLine(r *bufio.Reader, limit int, bulky func()) (line, error) {
	var kept, tail []byte
	size := 0
	for {
		chunk, err := r.ReadSlice('\n')
		if size < bulkySize && size+len(chunk) >= bulkySize {
			bulky()
		}
		if size += len(chunk); size <= limit {
			kept = append(kept, chunk...)
		} else {
			if tail == nil {
				kept = append(kept, chunk...)
				kept, tail = bytes.Clone(kept[:min(len(kept), edge)]), kept
			} else {
				tail = append(tail, chunk...)
			}
			tail = bytes.Clone(tail[max(0, len(tail)-edge):])
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if size > limit {
			return line{refused: oversized(limit), id: idAtEdge(kept, tail)}, err
		}
		if refused := vet(kept); refused != nil {
			return line{refused: refused, id: idAtEdge(kept, kept)}, err
		}
		return line{message: trim(kept)}, err
	}
}
