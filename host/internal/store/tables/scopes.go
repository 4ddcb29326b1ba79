package tables

// Scope is a set of rows that are locked together.
type Scope struct {
	Kind Kind
	ID   string
}

// Kind says what a scope covers. Hosts of different releases must agree on the values.
type Kind byte

// Scopes of these kinds have an id.
const (
	OfSession      Kind = 's' // an agent's session, status, lease and list of channels
	OfQueue        Kind = 'q' // an agent's pending deliveries
	OfStorage      Kind = 'o' // an agent's state, timers and usage
	OfMessage      Kind = 'm'
	ofAuditEntries Kind = 'e'
	ofSessionID    Kind = 'i'
	ofChannel      Kind = 'c'
	ofConversation Kind = 'v'
	ofJournal      Kind = 'j' // a turn's journal and questions
	ofReceipt      Kind = 'k'
	ofDeadLetter   Kind = 'd'
	ofSchedule     Kind = 't'
	ofRun          Kind = 'r'
	ofRunKey       Kind = 'y'
	ofPolicy       Kind = 'p'
)

// These tables are read by filters, which only a lock on the whole table can cover.
// A send never takes one of these locks exclusively.
var (
	allLeases   = Scope{Kind: 'A'}
	allClaims   = Scope{Kind: 'C'}
	allGuards   = Scope{Kind: 'G'}
	allMemories = Scope{Kind: 'M'}
	allProfiles = Scope{Kind: 'P'}
	allTasks    = Scope{Kind: 'T'} // and goals
	allTokens   = Scope{Kind: 'K'}
	allDocs     = Scope{Kind: 'V'}
	allWatches  = Scope{Kind: 'W'}
	allFinished = Scope{Kind: 'F'} // the rows that retention removes
)
