package workspace

import (
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/bus/vault"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/jstext"
)

// RegisterVault implements register_vault, once the folder has been read.
func RegisterVault(t *bus.Tx, c bus.Caller, folder *vault.Folder) (abi.RegisterVaultResult, error) {
	t.Vault().Replace(folder.Path, c.AgentID, folder.Docs, t.Now)
	return abi.RegisterVaultResult{
		RootPath: folder.Path, IndexedDocs: len(folder.Docs), SupportedExtensions: slices.Clone(vault.Extensions), Skipped: folder.Skipped,
	}, nil
}

func docOf(t *bus.Tx, row store.Doc) abi.FullDoc {
	row.Tags = parseList[string](t, row.Path, row.TagsJSON)
	return row.FullDoc
}

// GetVaultDoc implements get_vault_doc.
func GetVaultDoc(t *bus.Tx, _ bus.Caller, in *abi.GetVaultDocInput) (result abi.GetVaultDocResult, err error) {
	row, err := lookUp(t.Vault().ByPath, "document", "path", jstext.Trim(in.Path))
	if err == nil {
		result.Doc = docOf(t, *row)
	}
	return result, err
}

// ListVaultDocs implements list_vault_docs.
func ListVaultDocs(t *bus.Tx, _ bus.Caller, in *abi.ListVaultDocsInput) (result abi.DocsResult, err error) {
	r := newReply(&result.Truncation)
	err = taggedDocs(t, jstext.Clean(in.Tags, jstext.Trim), func(doc abi.Doc) bool { return add(r, &result.Docs, doc, in.Limit) })
	return result, err
}

func taggedDocs(t *bus.Tx, tags []string, visit func(abi.Doc) bool) error {
	return t.Vault().Scan(func(row store.Doc) bool {
		doc := docOf(t, row).Doc
		lacks := func(tag string) bool {
			return !slices.Contains(doc.Tags, tag) && !slices.Contains(doc.Tags, jstext.Lower(tag))
		}
		return slices.ContainsFunc(tags, lacks) || visit(doc)
	})
}

// SearchVault implements search_vault.
func SearchVault(t *bus.Tx, _ bus.Caller, in *abi.SearchVaultInput) (result abi.DocsResult, err error) {
	ranking, err := newRanking(in.Query, in.Limit)
	if tags := jstext.Clean(in.Tags, jstext.Trim); err == nil && len(tags) > 0 {
		ranking.only = map[string]bool{}
		err = taggedDocs(t, tags, func(doc abi.Doc) bool {
			ranking.only[doc.DocID] = true
			return true
		})
	}
	if err == nil {
		err = ranking.read(t, store.KindDoc, nil)
	}
	if err != nil {
		return result, err
	}
	r := newReply(&result.Truncation)
	for _, match := range ranking.best() {
		row, err := t.Vault().ByID(match.id)
		if err != nil {
			return result, err
		}
		if row != nil && !add(r, &result.Docs, docOf(t, *row).Doc, 0) {
			break
		}
	}
	return result, nil
}
