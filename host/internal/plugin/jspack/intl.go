package jspack

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
	"golang.org/x/text/language"
)

// Intl adds megabytes to a plugin, and its packages take hundreds of megabytes on disk. So a
// plugin gets Intl only if its code uses it, and only with the locales that the plugin names.

// IntlOptions says where Intl comes from.
type IntlOptions struct {
	// Install returns a folder with the source of the SDK's intl package. Its parent holds the node_modules.
	Install func() (dir string, err error)
	// Locales are those that package.json lists. With any, the plugin gets Intl.
	Locales []string
}

const (
	defaultLocale = "en"
	formatJS      = "../node_modules/@formatjs/intl-"
)

var (
	intlClasses = []string{"PluralRules", "NumberFormat", "ListFormat", "RelativeTimeFormat", "DateTimeFormat"}

	// intlUse matches code that needs Intl. It leaves out the classes that a plugin cannot have, such as Segmenter.
	intlUse = regexp.MustCompile(`\bIntl\??\.(?:` + strings.Join(intlClasses, "|") + `|Locale|getCanonicalLocales)\b` +
		`|\bIntl\[` +
		`|= (?:\w+\.)?Intl[;,]` +
		`|\.toLocale(?:Date|Time)?String\b`)
	// localeNames finds a tag with a region or a script anywhere. A bare language
	// could be any short word, and counts only where a locale is expected.
	localeNames = []*regexp.Regexp{
		regexp.MustCompile(`"([a-z]{2,3}(?:-[A-Z][a-z]{3})?-(?:[A-Z]{2}|\d{3}|[A-Z][a-z]{3}))(?:-u-[a-z0-9-]+)?"`),
		regexp.MustCompile(`(?i)(?:toLocale\w*String\(|Intl\.\w+\(|locales?(?:\(|: | = ))\s*\[?"([a-z]{2,3}(?:-[a-z0-9]+)*)"`),
	}
)

// usesIntl reports whether a bundle names Intl or a method that needs it, outside comments.
func usesIntl(code []byte) bool {
	for line := range strings.Lines(string(code)) {
		if !strings.Contains(line, "Intl") && !strings.Contains(line, "toLocale") {
			continue
		}
		start := strings.TrimSpace(line)
		isComment := strings.HasPrefix(start, "*") || strings.HasPrefix(start, "/")
		if !isComment && intlUse.MatchString(line) {
			return true
		}
	}
	return false
}

// bundleIntl returns the declaration of $intl, which the runtime calls. own is the plugin's own code.
func bundleIntl(own string, options IntlOptions) ([]byte, error) {
	dir, err := options.Install()
	if err != nil {
		return nil, err
	}
	tags := append([]string{defaultLocale}, options.Locales...)
	for _, pattern := range localeNames {
		for _, match := range pattern.FindAllStringSubmatch(own, -1) {
			tags = append(tags, match[1])
		}
	}
	locales := map[string]string{}
	for _, name := range tags {
		tag, loaders := loadersFor(dir, name)
		if loaders != "" {
			locales[tag] = loaders
		} else if slices.Contains(options.Locales, name) {
			return nil, fmt.Errorf(`package.json lists the locale %q under "macp", and there is no data for it`, name)
		}
	}
	var entry strings.Builder
	entry.WriteString(`import { install } from "./index.js"; install({`)
	for _, tag := range slices.Sorted(maps.Keys(locales)) {
		fmt.Fprintf(&entry, "%q: {%s},", tag, locales[tag])
	}
	entry.WriteString("});")

	build := baseOptions(dir, entry.String())
	build.Format = api.FormatIIFE
	build.MinifyWhitespace = true
	build.MinifyIdentifiers = true
	result := api.Build(build)
	if len(result.Errors) > 0 {
		return nil, explain(result.Errors)
	}
	return fmt.Appendf(nil, "\nfunction $intl() { %s }", result.OutputFiles[0].Contents), nil
}

// loadersFor returns a locale's canonical tag, and the members of its LocaleData in intl/index.js.
// The loaders are empty if there is no such locale.
func loadersFor(dir, name string) (tag, loaders string) {
	parsed, err := language.Parse(name)
	if err != nil {
		return "", ""
	}
	base, script, region := parsed.Raw()
	parsed, err = language.Compose(base, script, region)
	if err != nil {
		return "", ""
	}
	for _, class := range intlClasses {
		for _, candidate := range dataLocales(parsed) {
			path := formatJS + strings.ToLower(class) + "/locale-data/" + candidate + ".js"
			if _, err := os.Stat(filepath.Join(dir, path)); err == nil {
				loaders += fmt.Sprintf("%s: [%q, () => require(%q)],", class, candidate, path)
				break
			}
		}
	}
	return parsed.String(), loaders
}

// dataLocales lists the names that a locale's data may have, the most specific first.
func dataLocales(tag language.Tag) []string {
	base, _ := tag.Base()
	script, _ := tag.Script()
	region, _ := tag.Region()
	names := []string{fmt.Sprint(base, "-", script, "-", region)}
	// A file with no script in its name is in the language's usual script.
	if usual, _ := language.Make(base.String()).Script(); script == usual {
		names = append(names, fmt.Sprint(base, "-", region))
	}
	return append(names, fmt.Sprint(base, "-", script), base.String())
}
