package mcpserver

import (
	"context"
	"sync"
	"time"
)

// A request is held in memory, several times over, until it is answered. So
// bulky ones take turns, and the rest of one is not read until it has its turn.
const (
	bulkySize  = 256 << 10
	bulkyTurns = 2
	// longestTurn keeps a stalled sender or a long command from holding up the others.
	longestTurn = 5 * time.Second
)

// endTurnKey holds what ends a request's turn, where the transport cannot tell when to.
type endTurnKey struct{}

// awaitBulkyTurn returns at once if ctx has ended. end may be called more than once.
func (s *Server) awaitBulkyTurn(ctx context.Context) (end func()) {
	select {
	case s.bulky <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	end = sync.OnceFunc(func() { <-s.bulky })
	time.AfterFunc(longestTurn, end)
	return end
}
