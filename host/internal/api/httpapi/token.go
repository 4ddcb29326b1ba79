package httpapi

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// TokenPath is where the operator's token is kept for a database.
func TokenPath(db string) string { return db + "-token" }

// KeptToken returns the operator's token from its file, and creates the file on first use.
func KeptToken(db string) (string, error) {
	path := TokenPath(db)
	data, err := os.ReadFile(path)
	if token := strings.TrimSpace(string(data)); token != "" {
		return token, nil
	}
	token := rand.Text()
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = os.WriteFile(path, []byte(token+"\n"), 0o600)
	}
	if err != nil {
		return "", fmt.Errorf("saving the operator's token: %w", err)
	}
	return token, nil
}
