import zipfile

import sklearn_vnmf as sv


def save_and_load(model, path, **options):
    sv.save_model(model, path)
    return sv.load_model(path, **options)


def read_members(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def write_members(path, content):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in content.items():
            file.writestr(name, data)
