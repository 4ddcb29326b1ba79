package postgres

import (
	"flag"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/macp-host/macp-host/internal/pgurl"
)

func TestEscapedTextFitsAndComesBackInOrder(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	valid := []string{"\x00", "\x01", "\x02", "-", "f", "é", "\uFFFD", lastRune}
	text := func(t *rapid.T, pieces ...string) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "pieces"), "")
	}
	rapid.Check(t, func(t *rapid.T) {
		s := text(t, append(valid, "\xff", "\xf4", "\x8f", "\xed\xa0\x80")...)
		require.True(t, utf8.ValidString(escape(s)) && !strings.Contains(escape(s), "\x00"))
		require.Equal(t, s, string(unescape([]byte(escape(s)))))

		a, b := text(t, valid...), text(t, valid...)
		require.Equal(t, strings.Compare(a, b), strings.Compare(escape(a), escape(b)))
		require.Less(t, escape(a+b), escape(a+"\xff"), "which bounds the keys with a prefix")
	})
	assert.Equal(t, `é\u0000`, escape(`é\u0000`))
}

func TestNoErrorOrNameShowsAPassword(t *testing.T) {
	t.Parallel()
	for _, address := range []string{
		"postgres://u:hunter2@db:port/x",
		"postgres://u:hunter2%zz@db/x",
		"postgres://u:12/hunter2@db/x",
		"postgres://u:12?hunter2@db/x",
		"postgres://u:12#hunter2@db/x",
		"postgres://u:hunter2 @db/x",
		"postgres:/u:hunter2@db/x",
		"postgres:u:hunter2@db",
		"mysql://u:hunter2@db/x",
		"postgresql+psycopg://u:hunter2@db/x",
		"jdbc:postgresql://db/x?password=hunter2",
		"host=db password=hunter2",
		"postgres://db/x&password=hunter2",
		"'postgres://u:hunter2@db/x'",
		"URL=postgres://u:hunter2@db/x",
		"postgres//u:hunter2@db/x",
		"u:hunter2@db/x",
		"host=db user=hunter2",
		"postgres://u:a@hunter2@db/x",
		"postgres://db/x?search_path=a?password=hunter2",
		"postgres://u:hunter2@db/x?options=-csearch_path%3Dother",
		"postgres://u:hunter2@db/x?sslmode=maybe",
		"postgres://db/x?password=hunter2&connect_timeout=soon",
		"postgres://u:hunter2@db/x?search_path=a,b",
	} {
		require.True(t, pgurl.IsURL(address), address)
		_, err := Open(t.Context(), address, Options{})
		require.Error(t, err, address)
		assert.NotContains(t, err.Error(), "hunter2", address)
		assert.Regexp(t, "must look like|sslmode|connect_timeout|search_path", err, address)
	}
	name, err := pgurl.Name("postgresql://u:hunter2@db:5433/x?password=hunter2&sslmode=require&search_path=team")
	require.NoError(t, err)
	assert.Equal(t, "postgres://u@db:5433/x?search_path=team", name)
	for _, path := range []string{"bus.db", `C:\ann@work\bus.db`, "C://bus.db", "postgres.db", "postgres/bus.db"} {
		assert.False(t, pgurl.IsURL(path), path)
	}
}
