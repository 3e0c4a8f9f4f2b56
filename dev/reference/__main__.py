from .pages import pages, written

wanted = pages()
for left_over in written() - wanted.keys():
    left_over.unlink()
for path, text in wanted.items():
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
