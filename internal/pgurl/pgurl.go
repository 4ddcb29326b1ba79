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
	// addressLike also matches a mistyped URL and libpq's keyword=value form.
	// Otherwise they would become the name of a SQLite file, password and all.
	addressLike = regexp.MustCompile(`(?i)^\W*postgres(ql)?(\+\w+)?(:|//)|\w\w://|\w:[^/\\]+@|(^|\s)(password|dbname|host|user)\s*=`)
	// safeValue matches a parameter's value that is safe to show.
	safeValue = regexp.MustCompile(`^[\w ./:,-]*$`)

	// errURL does not quote the URL, because the password could be anywhere in a URL that does not parse.
	errURL = errors.New("the database's URL must look like postgres://user:password@host:5432/name, " +
		"with any of @ / ? # % and space in the password percent-encoded")
)

// identifyingParameters are the query parameters that decide which bus a URL leads to.
var identifyingParameters = []string{"host", "port", "dbname", "service", "search_path"}

// IsURL reports whether db looks like the address of a server, valid or not, rather than the path of a file.
func IsURL(db string) bool { return addressLike.MatchString(db) }

// Name returns the URL without its password and its connection settings.
// The result is safe to show, and tells one bus from another.
func Name(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil {
		return "", errURL
	}
	isPostgres := u.Scheme == "postgres" || u.Scheme == "postgresql"
	if !isPostgres || u.Opaque != "" || passwordMayBeMisread(address, u) {
		return "", errURL
	}
	kept := url.Values{}
	for _, key := range identifyingParameters {
		value := u.Query().Get(key)
		if !safeValue.MatchString(value) {
			return "", errURL
		}
		if value != "" {
			kept.Set(key, value)
		}
	}
	name := url.URL{Scheme: "postgres", Host: u.Host, Path: cmp.Or(u.Path, "/"), RawQuery: kept.Encode()}
	if u.User != nil {
		name.User = url.User(u.User.Username())
	}
	return name.String(), nil
}

// passwordMayBeMisread reports whether part of a password may have been parsed as another part of the URL.
// A password with a bare / or ? reads as a port and a path or query, and the text after a bare @ reads as the host.
func passwordMayBeMisread(address string, u *url.URL) bool {
	beforeQuery, _, _ := strings.Cut(address, "?")
	return strings.Contains(address, "#") ||
		strings.Count(beforeQuery, "@") > 1 ||
		strings.Contains(u.EscapedPath(), "@") ||
		(u.User == nil && u.Path == "" && strings.Contains(u.RawQuery, "@")) ||
		strings.ContainsAny(u.Path, "&=")
}

// HasPassword reports whether a URL that Name accepts contains a password.
func HasPassword(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	_, has := u.User.Password()
	return has || u.Query().Has("password") || u.Query().Has("sslpassword")
}
