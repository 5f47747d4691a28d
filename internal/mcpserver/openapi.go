package mcpserver

import (
	"net/http"

	"github.com/google/jsonschema-go/jsonschema"

	"bulkhead/internal/contract"
)

// These are the parts of OpenAPI 3.1 that describe the REST routes.
type (
	openAPI struct {
		OpenAPI    string                `json:"openapi"`
		Info       apiInfo               `json:"info"`
		Servers    []apiServer           `json:"servers"`
		Security   []map[string][]string `json:"security"`
		Paths      map[string]apiPath    `json:"paths"`
		Components struct {
			Schemes map[string]apiScheme `json:"securitySchemes"`
		} `json:"components"`
	}
	apiInfo struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	}
	apiServer struct {
		URL string `json:"url"`
	}
	apiScheme struct {
		Type   string `json:"type"`
		Scheme string `json:"scheme"`
	}
	apiPath struct {
		Post apiOperation `json:"post"`
	}
	apiOperation struct {
		ID          string          `json:"operationId"`
		Summary     string          `json:"summary,omitempty"`
		Description string          `json:"description"`
		Body        apiBody         `json:"requestBody"`
		Responses   map[int]apiBody `json:"responses"`
	}
	apiBody struct {
		Description string `json:"description,omitempty"`
		Content     struct {
			JSON struct {
				Schema *jsonschema.Schema `json:"schema"`
			} `json:"application/json"`
		} `json:"content"`
	}
)

func bodyOf(description string, schema *jsonschema.Schema) apiBody {
	body := apiBody{Description: description}
	body.Content.JSON.Schema = schema
	return body
}

func (s *Server) serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	text := &jsonschema.Schema{Type: "string"}
	object := func(first string, a *jsonschema.Schema, second string, b *jsonschema.Schema) *jsonschema.Schema {
		return &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{first: a, second: b}}
	}
	content := &jsonschema.Schema{Type: "array", Items: object("type", text, "text", text)}
	result := object("isError", &jsonschema.Schema{Type: "boolean"}, "content", content)
	responses := map[int]apiBody{
		http.StatusCreated:             bodyOf("The tool's result.", result),
		http.StatusBadRequest:          bodyOf("The arguments are not valid.", object("error", text, "details", text)),
		http.StatusUnauthorized:        bodyOf("The token is missing or wrong.", object("error", text, "message", text)),
		http.StatusNotFound:            bodyOf("The tool is unknown or turned off.", object("error", text, "message", text)),
		http.StatusInternalServerError: bodyOf("The tool failed or was refused.", result),
	}
	doc := openAPI{
		OpenAPI:  "3.1.0",
		Info:     apiInfo{Title: s.options.Name, Version: contract.Version},
		Servers:  []apiServer{{URL: "."}}, // A relative URL keeps a /t/TOKEN prefix.
		Security: []map[string][]string{{"token": {}}},
		Paths:    map[string]apiPath{},
	}
	doc.Components.Schemes = map[string]apiScheme{"token": {Type: "http", Scheme: "bearer"}}
	for _, t := range s.listed() {
		doc.Paths["/api/"+t.Name] = apiPath{Post: apiOperation{
			ID: t.Name, Summary: t.Title, Description: t.Description, Body: bodyOf("", t.Schema()), Responses: responses,
		}}
	}
	writeJSON(w, http.StatusOK, doc)
}
