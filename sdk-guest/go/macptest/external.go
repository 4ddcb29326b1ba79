package macptest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// runExternal performs the operations on the network and on files. A response arrives whole, in one read.
func (h *Host) runExternal(op string, input json.RawMessage) (any, error) {
	switch {
	case op == "http_start" && h.options.HTTP != nil:
		response, err := h.serve(parse[macp.HTTPStartInput](h, input))
		if err != nil {
			return nil, err
		}
		id := macp.NewID()
		h.responses[id] = response
		return macp.HTTPStartResult{RequestID: id}, nil
	case op == "http_read", op == "http_cancel":
		id := parse[macp.HTTPRequestInput](h, input).RequestID
		response, open := h.responses[id]
		delete(h.responses, id)
		if !open && op == "http_read" {
			return nil, macp.ErrNotFound
		}
		return response, nil
	case op == "wait":
		return macp.WaitResult{ReadyRequestIDs: parse[macp.WaitInput](h, input).RequestIDs}, nil
	case op == "list_files" && h.options.Folders != nil:
		return h.listFiles(parse[macp.ListFilesInput](h, input))
	case op == "read_file" && h.options.Folders != nil:
		return h.readFile(parse[macp.ReadFileInput](h, input))
	}
	return nil, errNoAnswer
}

// handlerTransport gives each request to a handler, as a server would.
type handlerTransport struct{ http.Handler }

func (t handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	received := httptest.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), r.Body)
	received.Header = r.Header
	received.ContentLength = r.ContentLength
	recorder := httptest.NewRecorder()
	t.ServeHTTP(recorder, received)
	response := recorder.Result()
	response.Request = r
	return response, nil
}

func (h *Host) serve(in macp.HTTPStartInput) (result macp.HTTPReadResult, err error) {
	h.mu.Unlock() // the handler may wait for another goroutine's request
	defer h.mu.Lock()
	address, _, _ := strings.Cut(in.URL, "#")
	request, err := http.NewRequestWithContext(h.t.Context(), in.Method, address, bytes.NewReader(in.Body))
	if err != nil {
		return result, err
	}
	for name, value := range in.Headers {
		request.Header.Set(name, value)
	}
	client := http.Client{Transport: handlerTransport{h.options.HTTP}}
	if in.Redirect == "manual" {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(request)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	result = macp.HTTPReadResult{
		Status:     response.StatusCode,
		URL:        response.Request.URL.String(),
		Redirected: response.Request.Response != nil,
		Headers:    map[string]string{},
		Done:       true,
	}
	for name, values := range response.Header {
		result.Headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	result.Body, err = io.ReadAll(response.Body)
	return result, err
}

func (h *Host) listFiles(in macp.ListFilesInput) (result macp.ListFilesResult, err error) {
	if h.options.Folders[in.Root] == nil {
		return result, macp.ErrForbidden
	}
	glob := strings.Split(cmp.Or(in.Glob, "**"), "/")
	err = fs.WalkDir(h.options.Folders[in.Root], ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() || name <= in.After || !matches(glob, strings.Split(name, "/")) {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		result.Files = append(result.Files, macp.File{Path: name, Size: info.Size()})
		return nil
	})
	slices.SortFunc(result.Files, func(a, b macp.File) int { return strings.Compare(a.Path, b.Path) })
	if limit := cmp.Or(in.Limit, 1000); len(result.Files) > limit {
		result.Files = result.Files[:limit]
		result.More = true
	}
	return result, err
}

// matches reports whether a path matches a glob. Both are split at their slashes.
func matches(glob, name []string) bool {
	switch {
	case len(glob) == 0:
		return len(name) == 0
	case glob[0] == "**":
		return matches(glob[1:], name) || len(name) > 0 && matches(glob, name[1:])
	case len(name) == 0:
		return false
	}
	ok, _ := path.Match(strings.ReplaceAll(glob[0], "[", `\[`), name[0])
	return ok && matches(glob[1:], name[1:])
}

func (h *Host) readFile(in macp.ReadFileInput) (result macp.ReadFileResult, err error) {
	if h.options.Folders[in.Root] == nil {
		return result, macp.ErrForbidden
	}
	content, err := fs.ReadFile(h.options.Folders[in.Root], in.Path)
	if err != nil {
		return result, macp.ErrNotFound
	}
	result.Size = int64(len(content))
	start := min(in.Offset, result.Size)
	end := min(in.Offset+cmp.Or(in.Length, 4<<20), result.Size)
	result.Content = content[start:end]
	return result, nil
}
