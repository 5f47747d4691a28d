package rig

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// Response is an HTTP response that has been read to its end.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Send makes one request, on a connection that is then closed.
func Send(t testing.TB, method, url, body string, header http.Header) Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	Must(t, err)
	request.Header, request.Close = header, true
	response, err := http.DefaultClient.Do(request)
	Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	Must(t, err)
	return Response{response.StatusCode, response.Header, string(text)}
}

// Get is Send for a GET with no headers.
func Get(t testing.TB, url string) Response {
	t.Helper()
	return Send(t, http.MethodGet, url, "", http.Header{})
}

// Post is Send for a POST of JSON.
func Post(t testing.TB, url, body string) Response {
	t.Helper()
	return Send(t, http.MethodPost, url, body, http.Header{"Content-Type": {"application/json"}})
}
