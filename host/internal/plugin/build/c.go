package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/internal/sources"
)

const cTests = "*_test.c"

var cLanguage = language{
	name:    "c",
	marker:  "*.c",
	sources: []string{"*.c", "*.h"},
	tests:   cTests,
	setUp:   func(dir, _ string) error { return writeCSDK(dir) },
	compile: compileC,
}

var cFlags = []string{
	"-O2", "-Wall", "-ffreestanding", "-nostdlib", "-mbulk-memory",
	"-Wl,--no-entry", "-Wl,--strip-all", "-Wl,-z,stack-size=262144",
}

var includeOfPart = regexp.MustCompile(`(?m)^#include "(parts/.+)"\r?$`)

// writeCSDK gives a plugin one header, with the SDK's parts in place of their includes.
func writeCSDK(dir string) error {
	files, err := readTree(sources.SDKs, "c")
	if err != nil {
		return err
	}
	header := includeOfPart.ReplaceAllFunc(files["macp.h"], func(include []byte) []byte {
		return files[string(includeOfPart.FindSubmatch(include)[1])]
	})
	return refreshFile(filepath.Join(dir, sdkFolder, "macp.h"), header)
}

func compileC(ctx context.Context, dir string, progress io.Writer) ([]byte, error) {
	names, err := filesMatching(dir, "*.c")
	if err != nil {
		return nil, err
	}
	var files []string
	for _, name := range names {
		if !matches(cTests, name) {
			files = append(files, "./"+name) // the prefix keeps a name from being read as a flag
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s has no C source but tests", dir)
	}
	if err := writeCSDK(dir); err != nil {
		return nil, err
	}
	compiler, err := findCCompiler(ctx, dir, progress)
	if err != nil {
		return nil, err
	}
	return viaScratchFile(func(output string) error {
		command := slices.Concat(compiler, files, []string{"-o", output})
		if err := tool(ctx, dir, progress, command...).Run(); err != nil {
			return fmt.Errorf("%s failed in %s: %w", compiler[0], dir, err)
		}
		return nil
	})
}

// findCCompiler returns the first command that can link a module, with its flags.
func findCCompiler(ctx context.Context, dir string, progress io.Writer) ([]string, error) {
	if words := strings.Fields(os.Getenv("CC")); len(words) > 0 {
		if compiler := withCFlags(words...); linksWasm(ctx, dir, compiler) {
			return compiler, nil
		}
		fmt.Fprintf(progress, "CC is %q, which cannot link WebAssembly; trying clang and zig.\n", os.Getenv("CC"))
	}
	for _, compiler := range [][]string{withCFlags("clang"), withCFlags("zig", "cc")} {
		if linksWasm(ctx, dir, compiler) {
			return compiler, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return nil, errors.New("building a C plugin needs a compiler that links WebAssembly; " +
		"install clang and lld (for wasm-ld) or zig, or name one in CC")
}

func withCFlags(command ...string) []string {
	// With the stack first in memory, an overflow traps and does not corrupt other data. Zig puts the stack there anyway.
	dialect := []string{"--target=wasm32", "-Wl,--stack-first"}
	if strings.Contains(filepath.Base(command[0]), "zig") {
		dialect = []string{"--target=wasm32-freestanding"}
	}
	return slices.Concat(command, dialect, cFlags)
}

// linksWasm reports whether a compiler can link a module. Only a trial shows whether a clang has the target and wasm-ld.
func linksWasm(ctx context.Context, dir string, compiler []string) bool {
	_, err := viaScratchFile(func(output string) error {
		source := output + ".c"
		if err := os.WriteFile(source, []byte("extern int nothing;\n"), 0o644); err != nil {
			return err
		}
		return tool(ctx, dir, nil, slices.Concat(compiler, []string{source, "-o", output})...).Run()
	})
	return err == nil
}
