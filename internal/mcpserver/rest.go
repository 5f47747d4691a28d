package mcpserver

import (
	"encoding/json"
	"net/http"
	"slices"

	"bulkhead/internal/fault"
)

// RESTOptions configure the REST API, whose statuses and bodies are those that aibd's clients
// expect. Its calls obey the mode, or plan mode would have a way round it.
type RESTOptions struct {
	// DataTools are the tools whose JSON result comes as {"type":"json","data":...}
	// and not as text.
	DataTools []string
}

type restResult struct {
	IsError bool       `json:"isError"`
	Content []restItem `json:"content"`
}

// restItem is one item of a result's content.
type restItem struct {
	Type string          `json:"type"`
	Text *string         `json:"text,omitempty"`
	MIME string          `json:"mimeType,omitempty"`
	Data json.RawMessage `json:"data,omitempty"` // an image in base64, or a JSON result
}

type restInvalid struct {
	Error   fault.Code `json:"error"`
	Details string     `json:"details"`
}

func (s *Server) routeREST(mux *http.ServeMux, options RESTOptions) {
	mux.HandleFunc("GET /openapi.json", s.serveOpenAPI)
	mux.HandleFunc("GET /api-docs", s.serveAPIDocs)
	mux.HandleFunc("POST /api/{tool}", func(w http.ResponseWriter, r *http.Request) {
		p, status, err := s.readPost(r)
		defer p.release()
		if err == nil && len(p.body) > 0 && !json.Valid(p.body) {
			err = fault.New(fault.InvalidArgument, "the body is not JSON").Next("Send the tool's arguments as one JSON object.")
		}
		if err != nil {
			writeJSON(w, status, restInvalid{Error: fault.CodeOf(err), Details: err.Error()})
			return
		}

		name := r.PathValue("tool")
		reply, err := s.Call(r.Context(), Request{Tool: name, Args: p.body, Caller: Caller{Transport: "rest", Client: r.UserAgent()}})
		switch code := fault.CodeOf(err); {
		case code == UnknownTool || s.byName[name].Withheld != nil:
			refuse(w, http.StatusNotFound, err)
		case code == fault.InvalidArgument:
			writeJSON(w, http.StatusBadRequest, restInvalid{Error: code, Details: err.Error()})
		case reply.Failed:
			writeJSON(w, http.StatusInternalServerError, restResultOf(reply, false))
		default:
			writeJSON(w, http.StatusCreated, restResultOf(reply, slices.Contains(options.DataTools, name)))
		}
	})
}

func restResultOf(reply Reply, asData bool) restResult {
	items := []restItem{{Type: "text", Text: &reply.Text}}
	if asData && json.Valid([]byte(reply.Text)) {
		items[0] = restItem{Type: "json", Data: json.RawMessage(reply.Text)}
	}
	for _, image := range reply.Images {
		encoded, _ := json.Marshal(image.Data) // Bytes always encode, as base64.
		items = append(items, restItem{Type: "image", MIME: image.MIME, Data: encoded})
	}
	for _, notice := range reply.Notices {
		items = append(items, restItem{Type: "text", Text: &notice})
	}
	return restResult{IsError: reply.Failed, Content: items}
}
