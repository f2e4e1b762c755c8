# Prints "ADDRESS<TAB>%pS" for a sample of text addresses, as oracle.pl does, but asks lab-crash and so places no probe.
use strict;
no warnings 'portable';

open my $symbol, '+<', '/sys/module/lab_crash/parameters/symbol' or die $!;
open my $kallsyms, '<', '/out/root/proc/kallsyms' or die $!;
while (<$kallsyms>) {
    next if $. % (/\]$/ ? 5 : 100) || !/^(\w+) [tT] \w/;
    syswrite $symbol, sprintf '%x', hex($1) + $. % 4;
    sysseek $symbol, 0, 0;
    sysread $symbol, my $answer, 4096;
    print $answer;
}
