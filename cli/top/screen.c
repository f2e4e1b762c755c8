#include <locale.h>
#include <signal.h>
#include <termios.h>

#include "base/library.h"
#include "cli/top/top.h"

/* How long to wait for the rest of a key that starts like Escape. */
#define ESCAPE_MILLISECONDS 50

/* clang-format off */
#define LIBNCURSES(X) \
	X(newterm) X(endwin) X(delscreen) X(newwin) X(cbreak) X(noecho) X(keypad) X(nodelay) \
	X(curs_set) X(set_escdelay) X(tigetstr) X(start_color) X(use_default_colors) \
	X(init_pair) X(getmaxx) X(getmaxy) X(wgetch) X(werase) X(wmove) X(waddnstr) X(wchgat) \
	X(wrefresh)
/* clang-format on */
KSYM_LIBRARY(curses, "libncursesw.so.6", "top", LIBNCURSES);

static const int fatal_signals[] = {
	SIGHUP,	 SIGINT,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS,  SIGFPE,
	SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU
};

static const short colours[] = { [STYLE_GOOD] = COLOR_GREEN,
				 [STYLE_WARNING] = COLOR_YELLOW,
				 [STYLE_BAD] = COLOR_RED,
				 [STYLE_NAME] = COLOR_CYAN };

static const char *const hints[TOP_PAGES] = {
	[TOP_FUNCTIONS] = "Enter annotate  c callers  m modules  / filter  p pause  ? help  q quit",
	[TOP_MODULES] = "Enter its functions  m all functions  / filter  p pause  ? help  q quit",
	[TOP_CALLERS] = "Enter annotate  Esc back  p pause  ? help  q quit",
	[TOP_ANNOTATION] = "n next hottest  c callers  Esc back  p pause  ? help  q quit",
	[TOP_HELP] = "Esc back  q quit",
};

static SCREEN *screen;
static WINDOW *window;
static bool has_colours;
static struct sigaction earlier_actions[NSIG];
static struct termios earlier_mode;
static char farewell[256];

/* endwin() is not safe in a signal handler, so this sends what it would have. */
static void restore_and_die(int signal, siginfo_t *info, void *context)
{
	(void)context;
	ksym_write_all(STDOUT_FILENO, ksym_bytes_of(farewell));
	tcsetattr(STDOUT_FILENO, TCSANOW, &earlier_mode);
	sigaction(signal, &earlier_actions[signal], NULL);

	/* A failed read of a mapping fails again on return, and so tells main.c its address. */
	if (signal != SIGBUS || info->si_code != BUS_ADRERR)
		raise(signal);
}

static void catch_fatal_signals(void)
{
	const struct sigaction action = { .sa_sigaction = restore_and_die, .sa_flags = SA_SIGINFO };

	tcgetattr(STDOUT_FILENO, &earlier_mode);
	for (size_t i = 0; i < KSYM_COUNT(fatal_signals); i++) {
		struct sigaction *earlier = &earlier_actions[fatal_signals[i]];

		sigaction(fatal_signals[i], NULL, earlier);
		if (earlier->sa_handler != SIG_IGN)
			sigaction(fatal_signals[i], &action, NULL);
	}
}

/* Plain text, a visible cursor, the usual keypad and the shell's screen. */
static void prepare_farewell(void)
{
	static const char *const capabilities[] = { "sgr0", "cnorm", "rmkx", "rmcup" };

	for (size_t i = 0; i < KSYM_COUNT(capabilities); i++) {
		const char *sequence = curses.tigetstr(capabilities[i]);
		const size_t used = strlen(farewell);

		/* "$<" starts a delay, which only curses can act on. */
		if (sequence)
			snprintf(farewell + used, sizeof(farewell) - used, "%.*s",
				 (int)strcspn(sequence, "$"), sequence);
	}
}

bool top_screen_open(void)
{
	struct ksym_error err;

	if (curses_load(&err)) {
		cli_warn("%s; or use --stdio", err.message);
		return false;
	}
	setlocale(LC_CTYPE, "");
	catch_fatal_signals();
	screen = curses.newterm(NULL, stdout, stdin);
	window = screen ? curses.newwin(0, 0, 0, 0) : NULL;
	if (!window || !curses.tigetstr("cup")) {
		top_screen_close();
		cli_warn("cannot draw on this kind of terminal: set TERM, or use --stdio");
		return false;
	}
	prepare_farewell();
	curses.cbreak();
	curses.noecho();
	curses.keypad(window, true);
	curses.nodelay(window, true);
	curses.set_escdelay(ESCAPE_MILLISECONDS);
	curses.curs_set(0);
	has_colours = *style(STYLE_PLAIN) && curses.start_color() != ERR &&
		      curses.use_default_colors() != ERR;
	/* A style's number is that of its colour pair. */
	for (short pair = STYLE_GOOD; has_colours && pair <= STYLE_NAME; pair++)
		curses.init_pair(pair, colours[pair], -1);
	return true;
}

void top_screen_close(void)
{
	if (screen) {
		curses.endwin();
		curses.delscreen(screen);
	}
	screen = NULL;
	farewell[0] = '\0';
}

int top_screen_key(void)
{
	return curses.wgetch(window);
}

/* What does not fit is cut off. */
static void draw_line(size_t row, enum style style, bool reversed, struct ksym_bytes text)
{
	attr_t attributes = style == STYLE_BOLD ? A_BOLD : style == STYLE_DIM ? A_DIM : A_NORMAL;
	const bool coloured = style > STYLE_DIM && has_colours && !reversed;

	if (curses.wmove(window, (int)row, 0) == ERR)
		return;
	if (text.size)
		curses.waddnstr(window, (const char *)text.data,
				(int)ksym_min(text.size, (size_t)curses.getmaxx(window)));
	curses.wmove(window, (int)row, 0);
	curses.wchgat(window, -1, reversed ? A_REVERSE : attributes, (short)(coloured ? style : 0),
		      NULL);
}

static void scroll_to_cursor(struct top_cursor *cursor, size_t count, size_t height)
{
	cursor->first_shown = ksym_min(cursor->first_shown, count - ksym_min(count, height));
	cursor->first_shown = ksym_min(cursor->first_shown, cursor->line);
	if (cursor->line >= cursor->first_shown + height)
		cursor->first_shown = cursor->line - height + 1;
}

/* The subject says why code is missing or doubtful, so it wraps, over up to half of the screen. */
static size_t draw_heading(const struct top *top, size_t height)
{
	const size_t width = (size_t)curses.getmaxx(window);
	struct ksym_bytes rest = top->text.lines.items[TOP_SUBJECT];
	size_t row = 0;

	draw_line(row++, STYLE_BOLD, false, ksym_bytes_of(top->status));
	while (rest.size > width && row + 1 < height / 2) {
		const size_t length = ksym_min(wrapped_length(rest, width), width);

		draw_line(row++, STYLE_BOLD, false, ksym_bytes_slice(rest, 0, length));
		rest = ksym_bytes_from(rest, length + (rest.data[length] == ' '));
	}
	draw_line(row++, STYLE_BOLD, false, rest);
	draw_line(row++, STYLE_BOLD, false, top->text.lines.items[TOP_TITLES]);
	return row;
}

void top_screen_draw(struct top *top)
{
	struct top_cursor *cursor = &top->cursors[top->page];
	const char *prompt =
		ksym_sprintf("Filter (Enter keeps it, Esc drops it): %s_", top->filter);

	cursor->line = ksym_min(cursor->line, ksym_max(top->lines.count, 1) - 1);

	/* However it scrolls, only lines within a screen of the cursor can be in sight. */
	const size_t height = (size_t)curses.getmaxy(window);
	const size_t first = cursor->line - ksym_min(cursor->line, height);

	if (top->err.status || !top_write(top, first, 2 * height))
		return;
	curses.werase(window);

	const size_t heading = draw_heading(top, height);

	top->height = ksym_max(height, heading + 2) - heading - 1;
	scroll_to_cursor(cursor, top->lines.count, top->height);
	for (size_t row = 0, line = cursor->first_shown;
	     row < top->height && line < top->lines.count; row++, line++)
		draw_line(heading + row, top->lines.items[line].style,
			  line == cursor->line && top->page != TOP_HELP,
			  top->text.lines.items[TOP_BODY + line - first]);
	draw_line(heading + top->height, top->editing_filter ? STYLE_BOLD : STYLE_DIM, false,
		  ksym_bytes_of(top->editing_filter ? prompt : hints[top->page]));
	curses.wrefresh(window);
}
