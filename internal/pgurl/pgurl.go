// Package pgurl recognises the URL of a PostgreSQL database, and names it without its password.
package pgurl

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strings"
)

var (
	// A mistyped URL and libpq's other form count, or they would become a file's name, password and all.
	addressLike = regexp.MustCompile(`(?i)^\W*postgres(ql)?(\+\w+)?(:|//)|\w\w://|\w:[^/\\]+@|(^|\s)(password|dbname|host|user)\s*=`)
	plainValue  = regexp.MustCompile(`^[\w ./:,-]*$`)

	// No error quotes the URL: in one that does not parse, nothing says where the password is.
	errURL = errors.New("the database's URL must look like postgres://user:password@host:5432/name, with any of @ / ? # % and space in the password percent-encoded")
)

// IsURL reports whether a database is named by an address, right or wrong, and not by a path.
func IsURL(db string) bool { return addressLike.MatchString(db) }

// Name is a URL without its password and its settings. It is fit to show, and tells buses apart.
func Name(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" || u.Opaque != "" || strings.Contains(address, "#") {
		return "", errURL
	}
	// A password with a bare / or ? reads as a port and a path, and the rest of one with a bare @ as the host.
	if authority, _, _ := strings.Cut(address, "?"); strings.Count(authority, "@") > 1 {
		return "", errURL
	}
	if strings.Contains(u.EscapedPath(), "@") || u.User == nil && u.Path == "" && strings.Contains(u.RawQuery, "@") || strings.ContainsAny(u.Path, "&=") {
		return "", errURL
	}
	name, kept := url.URL{Scheme: "postgres", Host: u.Host, Path: cmp.Or(u.Path, "/")}, url.Values{}
	if u.User != nil {
		name.User = url.User(u.User.Username())
	}
	for _, key := range []string{"host", "port", "dbname", "service", "search_path"} {
		if value := u.Query().Get(key); !plainValue.MatchString(value) {
			return "", errURL
		} else if value != "" {
			kept.Set(key, value)
		}
	}
	name.RawQuery = kept.Encode()
	return name.String(), nil
}

// HasPassword is for a URL that has a Name.
func HasPassword(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	_, has := u.User.Password()
	return has || u.Query().Has("password") || u.Query().Has("sslpassword")
}
