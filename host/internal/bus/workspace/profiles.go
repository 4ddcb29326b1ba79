package workspace

import (
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/jstext"
)

// RegisterProfile implements register_profile.
func RegisterProfile(t *bus.Tx, c bus.Caller, in *abi.RegisterProfileInput) (abi.ProfileResult, error) {
	p := abi.Profile{
		Slug:        jstext.Fold(in.Slug),
		Name:        jstext.Trim(in.Name),
		Role:        jstext.Trim(in.Role),
		ContextPack: in.ContextPack,
		MemoryKeys:  jstext.Clean(in.MemoryKeys, jstext.Trim),
		VaultPaths:  jstext.Clean(in.VaultPaths, jstext.Trim),
		UpdatedAt:   now(t),
	}
	for _, skill := range in.Skills {
		skill = abi.Skill{ID: jstext.Fold(skill.ID), Name: jstext.Trim(skill.Name), Tags: jstext.Clean(skill.Tags, jstext.Fold)}
		if skill.ID != "" && skill.Name != "" {
			p.Skills = append(p.Skills, skill)
		}
	}
	t.Profiles().Put(store.Profile{
		Profile: p, SkillsJSON: encodeList(p.Skills), MemoryKeysJSON: encodeList(p.MemoryKeys), VaultPathsJSON: encodeList(p.VaultPaths),
	}, c.AgentID)
	return abi.ProfileResult{Profile: p}, nil
}

func profileOf(t *bus.Tx, row store.Profile) abi.Profile {
	row.Skills = parseList[abi.Skill](t, row.Slug, row.SkillsJSON)
	for i, skill := range row.Skills {
		row.Skills[i].Tags = append([]string{}, skill.Tags...) // nil would be left out
	}
	row.MemoryKeys = parseList[string](t, row.Slug, row.MemoryKeysJSON)
	row.VaultPaths = parseList[string](t, row.Slug, row.VaultPathsJSON)
	return row.Profile
}

// GetProfile implements get_profile.
func GetProfile(t *bus.Tx, _ bus.Caller, in *abi.GetProfileInput) (result abi.ProfileResult, err error) {
	row, err := lookUp(t.Profiles().Get, "profile", "slug", jstext.Fold(in.Slug))
	if err == nil {
		result.Profile = profileOf(t, *row)
	}
	return result, err
}

// ListProfiles implements list_profiles.
func ListProfiles(t *bus.Tx, _ bus.Caller, _ *abi.Empty) (abi.ProfilesResult, error) {
	return findProfiles(t, func(abi.Profile) bool { return true })
}

// FindProfiles implements find_profiles.
func FindProfiles(t *bus.Tx, _ bus.Caller, in *abi.FindProfilesInput) (abi.ProfilesResult, error) {
	tag := jstext.Fold(in.SkillTag)
	return findProfiles(t, func(p abi.Profile) bool {
		return slices.ContainsFunc(p.Skills, func(s abi.Skill) bool { return slices.Contains(s.Tags, tag) })
	})
}

func findProfiles(t *bus.Tx, keep func(abi.Profile) bool) (result abi.ProfilesResult, err error) {
	r := newReply(&result.Truncation)
	err = t.Profiles().Scan(func(row store.Profile) bool {
		p := profileOf(t, row)
		return !keep(p) || add(r, &result.Profiles, p, 0)
	})
	return result, err
}

// profileSlugOf is empty for an agent with no profile. The reference stores a slug as it was typed.
func profileSlugOf(t *bus.Tx, agentID string) (string, error) {
	status, err := t.StatusOf(agentID)
	return jstext.Fold(status.ProfileSlug), err
}
