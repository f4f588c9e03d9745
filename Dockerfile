FROM python:3.13-slim AS build
RUN python -m venv /opt/evalserve
ENV PATH=/opt/evalserve/bin:$PATH
WORKDIR /source

# The dependencies get a layer of their own, which a change to the code leaves alone.
COPY pyproject.toml constraints.txt ./
RUN python -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; print(*p["dependencies"], *p["optional-dependencies"]["dask"], *p["optional-dependencies"]["boosting"], *p["optional-dependencies"]["root"], sep="\n")' > requirements.txt
RUN pip install --no-cache-dir --compile --constraint constraints.txt --requirement requirements.txt

COPY README.md ./
COPY api api
COPY client client
COPY db db
COPY service service
RUN pip install --no-cache-dir --compile --no-deps .


FROM python:3.13-slim
# LightGBM needs OpenMP's library, and a PNG needs a font for Chinese, Japanese and Korean labels.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 fonts-wqy-microhei && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home evalserve && install --directory --owner evalserve /data /var/cache/evalserve
COPY --from=build /opt/evalserve /opt/evalserve
# This image comes without the standard library's bytecode, and the user below could not write it.
RUN python -m compileall -q -x '/(test|site-packages)/' /usr/local/lib/python3.13
ENV PATH=/opt/evalserve/bin:$PATH NUMBA_CACHE_DIR=/var/cache/evalserve PYTHONUNBUFFERED=1
USER 10001

# Numba's cache stays writable: on another kind of processor the first start compiles again.
RUN python -c 'import evalserve_service.service; from evalserve_service.statistics.compiling import compile_all; compile_all()'

WORKDIR /data
EXPOSE 8000
CMD ["evalserve", "serve", "--host", "0.0.0.0"]
