#!/usr/bin/env zsh
# Types its argument and a tab in an interactive zsh, and prints the line that results.
zmodload zsh/zpty
cat >.zshrc <<'END'
autoload -U compinit && compinit -u -D
finish() { print -r -- $BUFFER >completed; exit }
zle -N finish
bindkey '^T' finish
PS1=ready
END
zpty shell TERM=xterm ZDOTDIR=. timeout --foreground 60 zsh -d -i
zpty -r shell output '*ready*'
zpty -w -n shell "$1"$'\t\C-t'
while zpty -r shell output; do :; done
cat completed && rm completed
