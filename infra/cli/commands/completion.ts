import { Argument, type Command } from 'commander';
import { withExamples } from '../cluster-command.ts';
import { print } from '../terminal.ts';

// Each script only hands the line back to the program, so it stays right after an upgrade.
const SCRIPTS = {
  bash: `_kube_ripple() {
  local words line=\${COMP_LINE:0:COMP_POINT}
  read -ra words <<<"$line"
  [[ $line == *' ' ]] && words+=('')
  local last=\${words[\${#words[@]} - 1]} IFS=$'\\n' answer
  answer=$("$1" completion bash -- "\${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  if [[ $answer == :files ]]; then
    compopt -o default 2>/dev/null
    return 0
  fi
  local one
  while read -r one; do
    [[ -n $one ]] || continue
    # Bash replaces only what follows the last = or : of the word.
    COMPREPLY+=("\${one#"\${last%"$2"}"}")
  done <<<"$answer"
  [[ \${COMPREPLY[0]-} == */ ]] && compopt -o nospace 2>/dev/null
  return 0
}
complete -F _kube_ripple kube-ripple kubectl-ripple`,
  zsh: `#compdef kube-ripple kubectl-ripple
_kube_ripple() {
  local -a answer
  answer=(\${(f)"$($words[1] completion zsh -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if [[ $answer[1] == :files ]]; then
    compset -P '--*='
    _files
  elif [[ $answer[1] == */ ]]; then
    compadd -S '' -a answer
  else
    _describe kube-ripple answer
  fi
}
if [[ $funcstack[1] == _kube?ripple ]]; then _kube_ripple "$@"; else compdef _kube_ripple kube-ripple kubectl-ripple; fi`,
};

export function addCompletion(program: Command): void {
  const command = program
    .command('completion')
    .description('print a script that completes commands, flags, namespaces and objects in a shell')
    .addArgument(new Argument('<shell>', 'the shell').choices(Object.keys(SCRIPTS)))
    .argument('[word...]', 'after --, a line to complete; the script passes it');
  withExamples(command, {
    'In ~/.bashrc': 'source <(kube-ripple completion bash)',
    'In ~/.zshrc, after compinit': 'source <(kube-ripple completion zsh)',
  }).action(async (shell: keyof typeof SCRIPTS, words: string[]) => {
    if (words.length === 0) return print(SCRIPTS[shell]);
    const offers = await (await import('../complete.ts')).completionsOf(program, words);
    if (offers === 'files') return print(':files');
    for (const { word, description } of offers)
      print(shell === 'zsh' && description ? `${word}:${description}` : word);
  });
}
