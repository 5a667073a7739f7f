#include <fmt/core.h>

#include <string>
#include <vector>

#include "cli/candidates.h"
#include "cli/command_line.h"
#include "cli/terminal.h"

namespace benthic {
namespace {

// Each script gives the program a --word for each argument up to the cursor, and reads back a line that says "files"
// or "words", and then a line for each candidate: the word, a tab and its help. Users keep copies of the scripts, so
// that exchange cannot change.

constexpr std::string_view kBash = R"sh(_benthic() {
  local piece words=() joins=false kind word
  # bash cuts words at colons and equals signs.
  for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    if [[ $piece == [:=] ]] || $joins; then words[-1]+=$piece; else words+=("$piece"); fi
    [[ $piece == [:=] ]] && joins=true || joins=false
  done
  local kept=${words[-1]%"$2"}
  words=("${words[@]:1}")
  COMPREPLY=()
  {
    read -r kind
    while IFS=$'\t' read -r word _; do COMPREPLY+=("${word#"$kept"}"); done
  } < <(benthic completions bash "${words[@]/#/--word=}" 2>/dev/null)
  [[ $kind == files ]] || return 0
  compopt -o default
  ((${#COMPREPLY[@]} == 0)) || mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
}
complete -F _benthic benthic
)sh";

constexpr std::string_view kZsh = R"sh(#compdef benthic
_benthic() {
  local -a typed lines candidates
  local result=1
  typed=("${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}")
  lines=("${(@f)$(benthic completions zsh "${typed[@]/#/--word=}" 2>/dev/null)}")
  candidates=("${(@)${(@)lines[2,-1]//:/\\:}/$'\t'/:}")
  _describe -t values benthic candidates && result=0
  if [[ $lines[1] == files ]]; then
    compset -P 1 '-*='
    _files && result=0
  fi
  return result
}
if [[ $funcstack[1] == _benthic ]]; then _benthic "$@"; else compdef _benthic benthic; fi
)sh";

constexpr std::string_view kFish = R"sh(function __benthic_ask
    set --local typed (commandline --tokenize --current-process --cut-at-cursor)
    set --local current (commandline --current-token --cut-at-cursor)
    benthic completions fish --word=$typed[2..] --word="$current" 2>/dev/null
end
complete --command benthic --no-files --arguments '(__benthic_ask)[2..]'
complete --command benthic --force-files --condition 'contains files (__benthic_ask)[1]'
)sh";

}  // namespace

int completions_command(CommandLine& line) {
  std::string shell;
  std::vector<std::string> typed;
  line.option("SHELL", shell, "bash, zsh or fish").choices({"bash", "zsh", "fish"}).required();
  line.option("--word", typed, "").hidden();
  line.footer("The packages install these scripts. Otherwise: source <(benthic completions bash)");
  line.parse();

  if (typed.empty()) {
    fmt::print("{}", shell == "bash" ? kBash : shell == "zsh" ? kZsh : kFish);
    return 0;
  }
  const Candidates found = find_candidates(typed);
  fmt::print("{}\n", found.files ? "files" : "words");
  for (const Candidates::Word& word : found.words) fmt::print("{}\t{}\n", one_line(word.text), word.help);
  return 0;
}

}  // namespace benthic
