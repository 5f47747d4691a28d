package mcpserver

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/mark3labs/mcp-go/server"

	"bulkhead/internal/fault"
)

// DefaultMaxMessage applies when Options leaves MaxMessage at zero.
const DefaultMaxMessage = 32 << 20

const defaultMaxReply = 32 << 10

// Options describe a server. Only Name and the ToolSet's Tools are needed.
type Options struct {
	Name string
	// ToolSet is what a connection gets unless it asks for one of OtherSets.
	ToolSet   ToolSet
	OtherSets map[string]ToolSet

	Mode       *Switch
	MaxReply   int // bytes of text in one reply
	MaxMessage int // bytes in one request
	Log        *slog.Logger

	// Rewrite, if not nil, may replace each JSON-RPC message before it is read.
	Rewrite func(message []byte) []byte
	// Notices is called after every call, for warnings to add to its reply.
	Notices func(fault.Names) []string
	// Observe is called as each call begins, and gives the context to run it in.
	// The function that it returns is called before the reply is sent, so it must be quick.
	Observe func(context.Context, Caller) (context.Context, func(Record))
	// Secrets, if not nil, are kept out of every reply.
	Secrets Secrets
	// Step wraps the handler of every call that mutates.
	Step func(ctx context.Context, call *Call, run func(context.Context) (Reply, error)) (Reply, error)
}

// Secrets are values that clients must not see.
type Secrets interface {
	// Refresh looks for new ones. It is called before a change, and after every call.
	Refresh(context.Context)
	// Mask replaces each one in text.
	Mask(text string) string
	// CheckUnmasked refuses the arguments of a change if they hold what Mask has put in a value's place.
	CheckUnmasked(arguments string) error
}

// Server serves one set of tools over any number of transports at once. The servers of its
// other sets share its mode, its hooks and its limits.
type Server struct {
	options Options
	log     *slog.Logger
	set     ToolSet
	byName  map[string]Tool
	mcp     *server.MCPServer
	others  map[string]*Server

	// These are semaphores. A call holds admitted while it waits or runs, and running while it
	// runs.
	admitted, running chan struct{}
	large             largeRequestLimiter
}

// New makes a server. It panics if two tools of a set share a name.
func New(options Options) *Server {
	options.MaxReply = cmp.Or(options.MaxReply, defaultMaxReply)
	options.MaxMessage = cmp.Or(options.MaxMessage, DefaultMaxMessage)
	options.Mode = cmp.Or(options.Mode, NewSwitch(Act, false, nil))
	if options.Rewrite == nil {
		options.Rewrite = func(message []byte) []byte { return message }
	}
	shared := Server{
		options:  options,
		log:      cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		admitted: make(chan struct{}, maxRunning+maxWaiting),
		running:  make(chan struct{}, maxRunning),
		large:    make(largeRequestLimiter, 1),
	}
	s := newServer(shared, options.ToolSet)
	s.others = map[string]*Server{}
	for name, set := range options.OtherSets {
		s.others[name] = newServer(shared, set)
	}
	return s
}

// newServer completes a copy of the shared parts with one set of tools.
func newServer(s Server, set ToolSet) *Server {
	s.set, s.byName = set, make(map[string]Tool, len(set.Tools))
	for _, tool := range set.Tools {
		if _, taken := s.byName[tool.Name]; taken {
			panic("mcpserver: two tools are named " + tool.Name)
		}
		s.byName[tool.Name] = tool
	}
	s.mcp = s.newProtocol()
	return &s
}

func (s *Server) listed() []Tool {
	return slices.DeleteFunc(slices.Clone(s.set.Tools), func(t Tool) bool { return !t.Listed() })
}
