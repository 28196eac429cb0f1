FROM python:3.13-slim AS build
RUN python -m venv /opt/reach
COPY requirements.txt /source/
RUN /opt/reach/bin/pip install --no-cache-dir -r /source/requirements.txt
COPY . /source
RUN /opt/reach/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.13-slim
RUN useradd --create-home --uid 10001 reach && install -d -o reach -m 700 /data
COPY --from=build /opt/reach /opt/reach
ENV PATH=/opt/reach/bin:$PATH REACH_HOST=0.0.0.0 REACH_DATA_DIR=/data REACH_CACHE_DIR=/data/programs
USER reach
WORKDIR /home/reach
EXPOSE 8080
ENTRYPOINT ["reach"]
CMD ["up"]
