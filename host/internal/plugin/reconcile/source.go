package reconcile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
)

const downloadTimeout = 10 * time.Minute

// keyInQuery finds parameters such as token, api_key and X-Amz-Signature.
var keyInQuery = regexp.MustCompile(`(?i)(token|key|secret|password|sig|signature|credential|auth|jwt)=`)

// IsURL reports whether a source is a URL and not a path.
func IsURL(source string) bool { return strings.Contains(source, "://") }

// Locked returns a source in the form that macp.lock stores, which means the same in another checkout.
func Locked(project, source string) string {
	if IsURL(source) {
		return source
	}
	abs, _ := filepath.Abs(source)
	if rel, err := filepath.Rel(project, abs); err == nil && (filepath.IsLocal(rel) || !filepath.IsAbs(source)) {
		return filepath.ToSlash(rel)
	}
	return abs
}

// SourceOf names where a plugin came from, in the same way whether it is installed or runs from its path.
func SourceOf(project, origin, installedFrom, path string) string {
	switch origin {
	case FromInstalled:
		return installedFrom
	case FromBundle:
		return path
	}
	return Locked(project, path)
}

// Fetch reads a plugin from a source as macp.lock has it. It runs none of its code, and builds nothing.
func Fetch(ctx context.Context, project, source string, progress io.Writer) (catalog.Package, error) {
	if !IsURL(source) {
		if !filepath.IsAbs(source) {
			source = filepath.Join(project, source)
		}
		plugin, err := catalog.Read(source)
		if err != nil {
			err = fmt.Errorf("%s: %w", source, err)
		}
		return plugin, err
	}
	u, err := url.Parse(source)
	switch {
	case err != nil || u.Scheme != "https":
		return catalog.Package{}, errors.New("a plugin's URL must start with https://")
	case u.User != nil || keyInQuery.MatchString(u.RawQuery):
		return catalog.Package{}, errors.New("the URL holds a password or a key, which would be written to macp.lock; " +
			"download the file, and install that")
	}
	fmt.Fprintf(progress, "Downloading %s…\n", u)
	var plugin catalog.Package
	wasm, err := download(ctx, source)
	if err == nil {
		plugin, err = catalog.Parse(path.Base(u.Path), wasm)
	}
	plugin.Path = source
	if err != nil {
		err = fmt.Errorf("%s: %w", u, err)
	}
	return plugin, err
}

func download(ctx context.Context, source string) ([]byte, error) {
	client := http.Client{Timeout: downloadTimeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Scheme != "https" || len(via) > 10 {
			return errors.New("it redirects away from https, or too often")
		}
		return nil
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err
	}
	defer response.Body.Close()
	tooLarge := fmt.Errorf("it is over the %d MiB that a module may be", catalog.MaxModuleBytes>>20)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %s", response.Status)
	}
	if response.ContentLength > catalog.MaxModuleBytes {
		return nil, tooLarge
	}
	wasm, err := io.ReadAll(io.LimitReader(response.Body, catalog.MaxModuleBytes+1))
	if len(wasm) > catalog.MaxModuleBytes {
		return nil, tooLarge
	}
	return wasm, err
}
