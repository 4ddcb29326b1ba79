package wire

import (
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

type record struct {
	Text  string
	Whole int64
	Part  float64
	Yes   bool
	List  []string
}

func TestWriterAgreesWithEncodingJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[record]().Draw(t, "record")
		want.Text += string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		var w Writer
		w.Open('{')
		w.Key("Text")
		w.String(want.Text)
		w.Key("List")
		w.Open('[')
		for _, item := range want.List {
			w.String(item)
		}
		w.Close(']')
		w.Key("Whole")
		w.Int(want.Whole)
		w.Key("Part")
		w.Float(want.Part)
		w.Key("Yes")
		w.Bool(want.Yes)
		w.Close('}')

		var got record
		require.NoError(t, json.Unmarshal(w.Bytes, &got))
		want.Text = string([]rune(want.Text))
		want.List = append([]string{}, want.List...)
		require.Equal(t, want, got)
	})
}

func read(data []byte) (got record, unknown string, err error) {
	r := NewReader(data)
	r.Object(func(key string) {
		switch key {
		case "Text":
			got.Text = r.String()
		case "Whole":
			got.Whole = r.Int()
		case "Part":
			got.Part = r.Float()
		case "Yes":
			got.Yes = r.Bool()
		case "List":
			r.Array(func() { got.List = append(got.List, r.String()) })
		default:
			unknown = r.Raw()
		}
	})
	return got, unknown, r.Err
}

func TestReaderAgreesWithEncodingJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[record]().Draw(t, "record")
		later := rapid.Make[[]map[string]record]().Draw(t, "unknown")
		data, _ := json.MarshalIndent(struct {
			Later any
			record
		}{[]any{later, nil}, want}, "", rapid.SampledFrom([]string{"", "\t"}).Draw(t, "indent"))

		got, unknown, err := read(data)
		require.NoError(t, err)
		want.List = append([]string(nil), want.List...)
		require.Equal(t, want, got)
		wantUnknown, _ := json.Marshal([]any{later, nil})
		require.JSONEq(t, string(wantUnknown), unknown)

		_, _, err = read(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")])
		require.Error(t, err)
	})
}

func TestReaderJoinsSurrogates(t *testing.T) {
	got, _, err := read([]byte(`{"Text":"\ud83d\ude00\/\u00e9"}`))
	require.NoError(t, err)
	require.Equal(t, "😀/é", got.Text)
}
