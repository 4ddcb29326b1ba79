package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

var (
	// A mistyped URL and libpq's other form count, or they would become a file's name, password and all.
	addressLike = regexp.MustCompile(`(?i)^\W*postgres(ql)?(\+\w+)?(:|//)|\w\w://|\w:[^/\\]+@|(^|\s)(password|dbname|host|user)\s*=`)
	plainValue  = regexp.MustCompile(`^[\w ./:,-]*$`)
	schemaName  = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`)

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

// settings are those of every connection. A statement is planned once, perhaps while its tables
// are empty, and each has an index that is meant for it. So the planner is left no other way,
// and goes by the rows that it would visit: by pages, any empty index is as good as another.
var settings = map[string]string{
	"plan_cache_mode": "force_generic_plan", "jit": "off", "enable_seqscan": "off", "enable_bitmapscan": "off",
	"enable_hashjoin": "off", "enable_mergejoin": "off", "enable_material": "off", "max_parallel_workers_per_gather": "0",
	"cpu_tuple_cost": "10", "random_page_cost": "1",
	"client_encoding": "UTF8", "standard_conforming_strings": "on", "timezone": "UTC",
}

func parseURL(address string) (config *pgxpool.Config, schema string, err error) {
	if config, err = pgxpool.ParseConfig(address); err != nil {
		// What follows the quoted URL names the setting that is wrong.
		text := err.Error()
		return nil, "", fmt.Errorf("a setting is wrong: %s", text[strings.LastIndex(text, "`: ")+len("`: "):])
	}
	conn := config.ConnConfig
	if schema = cmp.Or(conn.RuntimeParams["search_path"], "macp"); !schemaName.MatchString(schema) {
		return nil, "", errors.New("search_path must name one schema, in lower-case letters, digits and _")
	}
	if strings.Contains(conn.RuntimeParams["options"], "search_path") {
		return nil, "", errors.New("give search_path as a setting of the URL, and not in options")
	}
	maps.Copy(conn.RuntimeParams, settings)
	conn.RuntimeParams["search_path"] = `"` + schema + `"`
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, 5*time.Second)
	return config, schema, nil
}
