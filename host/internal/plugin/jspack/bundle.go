package jspack

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/macp-host/macp-host/abi"
)

const (
	// bundleName is the file that the engine's stack traces name.
	bundleName = "bundle.js"
	sdkPackage = "macp-host"
)

// bundled is a plugin as one script.
type bundled struct {
	script []byte
	// enginePath is that of the engine to run the script, and operations are those that the engine has to import.
	enginePath string
	operations []abi.Operation
}

var (
	askInOwnCode = regexp.MustCompile(`\bask\b`)
	askInBundle  = regexp.MustCompile(`\.ask\(`)
)

// operationsFor leaves out ask unless the code may call it. A plugin that imports ask gets a journal, and with that loses its batches.
func operationsFor(own string, all []byte) []abi.Operation {
	own, _, _ = strings.Cut(own, "//# sourceMappingURL=")
	mayAsk := askInOwnCode.MatchString(own) || askInBundle.Match(all)
	return slices.DeleteFunc(abi.Operations(), func(op abi.Operation) bool { return op.Name == "ask" && !mayAsk })
}

// bundle bundles the plugin in dir.
//
// The script evaluates the SDK's runtime and the packages at once, so that they are part of the snapshot.
// It leaves the plugin's own modules in a function for on_start to call, because they may read the
// environment or make random values, which a snapshot would freeze.
func bundle(dir string, intl IntlOptions) (b bundled, err error) {
	dir, err = realPath(dir)
	if err != nil {
		return b, err
	}
	sdk, err := realPath(filepath.Join(dir, "node_modules", sdkPackage))
	if err != nil {
		return b, err
	}
	own, err := bundleOwn(dir, sdk, func(string) error { return nil })
	if err != nil {
		return b, err
	}
	result, enginePath := bundleAll(dir, sdk, own)
	if len(result.Errors) > 0 {
		return b, errors.Join(findBadImports(dir, sdk), explain(result.Errors))
	}

	sourceMap := result.OutputFiles[0].Contents
	code := result.OutputFiles[1].Contents
	lines, err := lineTable(code, sourceMap, func(source string) bool { return isPackage(filepath.Join(dir, source), sdk) })
	if err != nil {
		return b, err
	}
	var intlCode []byte
	if len(intl.Locales) > 0 || usesIntl(code) {
		intlCode, err = bundleIntl(own, intl)
		if err != nil {
			return b, err
		}
	}
	b.enginePath = enginePath
	b.operations = operationsFor(own, code)
	var calls []string
	for _, call := range hostCalls(b.operations) {
		calls = append(calls, call.name)
	}
	buildInfo, err := json.Marshal(map[string]any{"calls": calls, "places": string(lines)})
	if err != nil {
		return b, err
	}
	// A line break before the code would make the line table wrong.
	b.script = fmt.Appendf(nil, "var $build = %s; try { %s } catch (error) { $fail(error) }%s", buildInfo, code, intlCode)
	return b, nil
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// findBadImports returns an error that points at each of the plugin's imports of a package that cannot be bundled.
func findBadImports(dir, sdk string) error {
	_, err := bundleOwn(dir, sdk, func(path string) error {
		alone, _ := bundleAll(dir, sdk, fmt.Sprintf("import %q", path))
		if len(alone.Errors) > 0 {
			return errors.New("this package cannot be part of a plugin")
		}
		return nil
	})
	return err
}

// bundleAll joins a module with all that it imports, and finds the engine.
func bundleAll(dir, sdk, module string) (result api.BuildResult, enginePath string) {
	options := baseOptions(dir, module)
	options.Format = api.FormatIIFE
	options.Sourcemap = api.SourceMapExternal
	// Async code is lowered to promises, since only those carry an AsyncLocalStorage's context.
	options.Supported = map[string]bool{"async-await": false, "async-generator": false, "for-await": false}
	hooks := filepath.Join(sdk, "runtime", "async_hooks.js")
	options.Alias = map[string]string{"node:async_hooks": hooks, "async_hooks": hooks}
	options.Plugins = []api.Plugin{{Name: "engine", Setup: func(build api.PluginBuild) {
		build.OnStart(func() (api.OnStartResult, error) {
			fromSDK := api.ResolveOptions{ResolveDir: sdk, Kind: api.ResolveJSImportStatement}
			found := build.Resolve("quickjs-wasi/quickjs.wasm", fromSDK)
			enginePath = found.Path
			return api.OnStartResult{Errors: found.Errors}, nil
		})
	}}, hookInterrupt(sdk)}
	result = api.Build(options)
	return result, enginePath
}

func baseOptions(dir, entry string) api.BuildOptions {
	return api.BuildOptions{
		Stdin:          &api.StdinOptions{Contents: entry, ResolveDir: dir},
		AbsWorkingDir:  dir,
		Outfile:        bundleName,
		Bundle:         true,
		Platform:       api.PlatformBrowser,
		Target:         api.ES2022,
		LogLevel:       api.LogLevelSilent,
		LegalComments:  api.LegalCommentsNone,
		SourcesContent: api.SourcesContentExclude,
		Define:         map[string]string{"process.env.NODE_ENV": `"production"`},
	}
}

// importStatement matches an import in esbuild's output. It relies on no string spanning lines, so template literals are lowered.
var importStatement = regexp.MustCompile(`(?m)^import[ {][^;]*?".*;$`)

// bundleOwn joins the plugin's own modules into the body of a function, and
// leaves their imports of packages outside it. It calls check for each
// such import, and reports an error from check at the position of the import.
func bundleOwn(dir, sdk string, check func(packagePath string) error) (string, error) {
	options := baseOptions(dir, `import "./"`)
	options.Format = api.FormatESModule
	options.Sourcemap = api.SourceMapInline
	options.IgnoreAnnotations = true
	options.Supported = map[string]bool{"template-literal": false}
	options.Banner = map[string]string{"js": fmt.Sprintf("import %q;\n$main(async () => {", sdkPackage+"/runtime")}
	options.Footer = map[string]string{"js": "});"}
	options.External = []string{"node:async_hooks", "async_hooks"}
	options.Plugins = []api.Plugin{externalPackages(sdk, check)}
	result := api.Build(options)
	if len(result.Errors) > 0 {
		return "", explain(result.Errors)
	}
	return moveImportsToEnd(string(result.OutputFiles[0].Contents)), nil
}

// externalPackages returns an esbuild plugin that leaves each import of a package as an import.
func externalPackages(sdk string, check func(packagePath string) error) api.Plugin {
	// nested marks the plugin's own calls of Resolve, which come back to it.
	type nested struct{}
	setup := func(build api.PluginBuild) {
		build.OnResolve(api.OnResolveOptions{Filter: `^[^./]`}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			if args.PluginData != nil {
				return api.OnResolveResult{}, nil
			}
			found := build.Resolve(args.Path, api.ResolveOptions{
				Importer:   args.Importer,
				ResolveDir: args.ResolveDir,
				Kind:       args.Kind,
				PluginData: nested{},
			})
			switch {
			case found.External || !isPackage(found.Path, sdk):
				return api.OnResolveResult{}, nil
			case args.Kind == api.ResolveJSRequireCall:
				return api.OnResolveResult{}, fmt.Errorf("load the package %q with import, not require", args.Path)
			case strings.HasPrefix(args.Path, sdkPackage+"/"):
				found.Path = args.Path
			}
			return api.OnResolveResult{Path: found.Path, External: true}, check(found.Path)
		})
	}
	return api.Plugin{Name: "packages", Setup: setup}
}

// moveImportsToEnd takes the import statements out of the function that wraps the plugin's code. An import works from
// anywhere at the top level, and at the end it leaves every other line where the source map has it.
// The SDK's imports go first, since an adapter must set things up before its framework loads.
func moveImportsToEnd(code string) string {
	var sdkImports, otherImports []string
	body := importStatement.ReplaceAllStringFunc(code, func(statement string) string {
		if strings.Contains(statement, `"`+sdkPackage+`/`) {
			sdkImports = append(sdkImports, statement)
		} else {
			otherImports = append(otherImports, statement)
		}
		return strings.Repeat("\n", strings.Count(statement, "\n"))
	})
	return body + strings.Join(append(sdkImports, otherImports...), "\n")
}

// isPackage reports whether a file belongs to the SDK or a dependency, and not to the plugin itself.
func isPackage(path, sdk string) bool {
	inSDK := strings.HasPrefix(path, sdk+string(filepath.Separator))
	return inSDK || slices.Contains(strings.Split(filepath.ToSlash(path), "/"), "node_modules")
}

// explain formats esbuild's errors as a compiler would, and replaces advice that does not apply to plugins.
func explain(messages []api.Message) error {
	const shown = 10
	var lines []string
	for _, m := range messages[:min(len(messages), shown)] {
		name, unresolved := strings.CutPrefix(m.Text, "Could not resolve ")
		builtIn := slices.ContainsFunc(m.Notes, func(n api.Note) bool { return strings.Contains(n.Text, "built into node") })
		switch {
		case name == `"./"`:
			return errors.New(`it has no entry point; name one as "main" in package.json, or add index.js or index.ts`)
		case unresolved && (builtIn || strings.HasPrefix(name, `"node:`)):
			m.Text = "it imports " + name + ", a part of Node.js; a plugin has no files, sockets or processes of its own"
		case strings.Contains(m.Text, `".node" files`):
			m.Text = "it imports a native addon, which cannot run in the sandbox"
		}
		if l := m.Location; l != nil {
			m.Text = fmt.Sprintf("%s:%d:%d: %s", l.File, l.Line, l.Column+1, m.Text)
		}
		lines = append(lines, m.Text)
	}
	if len(messages) > shown {
		lines = append(lines, fmt.Sprintf("and %d more errors", len(messages)-shown))
	}
	return errors.New(strings.Join(lines, "\n"))
}
